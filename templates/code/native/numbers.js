function OWN_numbers(values, ranks, message) {
  const isNumber = (value) => ["number", "boolean"].includes(typeof value);
  if (ranks.includes(0) && isNumber(values)) return Number(values);
  if (!ranks.includes(1) || !(Array.isArray(values) || ArrayBuffer.isView(values))) throw new TypeError(message);
  return Float64Array.from(values, (value) => (isNumber(value) ? value : NaN));
}
