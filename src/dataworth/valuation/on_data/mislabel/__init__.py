"""Wrong labels, found by a stack of models that each predict a row without having seen it."""
