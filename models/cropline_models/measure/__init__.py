"""Size, shape, colour and defect area. `names` lists the figures, and loads no numpy."""
