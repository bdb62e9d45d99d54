name: lightning
