"""ulpine as a JAX back end. Select it with `JAX_PLATFORMS=ulpine`; nothing need be imported."""
