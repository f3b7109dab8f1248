function OWN_labelled(values, ranks, message) {
  if (!Array.isArray(values) && !ArrayBuffer.isView(values)) throw new TypeError(message);
  const labels = Array.from(values, (label) => (typeof label === "boolean" ? Number(label) : label));
  if (!labels.every((label) => typeof label === "string") && !labels.every(Number.isFinite)) {
    throw new RangeError(message);
  }
  return labels;
}
