// Numbers go by value. Text goes by code point, which is not the order of its 16-bit units.
function OWN_sorted_set(labels) {
  const points = (label) => Array.from(label, (letter) => letter.codePointAt(0).toString(16).padStart(6, "0")).join("");
  const keyed = [...new Set(labels)].map((label) => [typeof label === "string" ? points(label) : label, label]);
  return keyed.sort(([a], [b]) => (a < b ? -1 : 1)).map(([, label]) => label);
}
