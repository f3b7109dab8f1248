# An array whose last axis runs fastest in the values.
OWN_shaped <- function(values, sizes) {
  if (length(sizes) == 1) as.vector(values) else aperm(array(values, rev(sizes)))
}
