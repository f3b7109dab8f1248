function OWN_codes_of(labels, levels) {
  const places = new Map(levels.map((label, place) => [label, place]));
  return Float64Array.from(labels, (label) => places.get(label));
}
