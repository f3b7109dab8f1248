// The labels that the caller lists for the inputs on one axis, if any.
function OWN_stated(labels, own, needed, names) {
  const isListed = typeof labels === "object" && labels !== null;
  if (!(isListed ? Object.keys(labels).every((name) => names.includes(name)) : [undefined, "seen"].includes(labels))) {
    throw new TypeError(`labels must be "seen", or an object with keys among ${names.join(", ")}`);
  }
  const given = (isListed ? own.map((name) => labels[name]) : [labels]).filter((each) => each !== undefined);
  if (needed && given.length === 0) {
    throw new RangeError(`with a prior, unseen labels matter: pass labels: { ${own[0]}: [...] } or labels: "seen"`);
  }
  const lists = given.filter((each) => each !== "seen");
  if (lists.some((each) => JSON.stringify(each) !== JSON.stringify(lists[0]))) {
    throw new RangeError(`${own.join(" and ")} must have the same labels`);
  }
  return lists[0];
}
