// Nested arrays, whose last axis runs fastest in the values.
function OWN_shaped(values, [size, ...inner]) {
  if (inner.length === 0) return Array.from(values);
  const step = values.length / size;
  return Array.from({ length: size }, (_, at) => OWN_shaped(values.subarray(at * step, (at + 1) * step), inner));
}
