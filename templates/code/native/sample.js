function OWN_sample(values, name) {
  if (!Array.isArray(values) && !ArrayBuffer.isView(values)) {
    throw new TypeError(`${name} must be an array of numbers`);
  }
  return Float64Array.from(values, (value) => (["number", "boolean"].includes(typeof value) ? value : NaN));
}
