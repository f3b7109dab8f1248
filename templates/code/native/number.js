function OWN_number(value, name) {
  if (!["number", "boolean"].includes(typeof value)) {
    throw new TypeError(`${name} must be one number`);
  }
  return Number(value);
}
