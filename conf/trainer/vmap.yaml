name: vmap
