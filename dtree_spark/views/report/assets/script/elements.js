// Makes elements. Users' text goes in as text nodes and properties, never as markup.
const byId = (id) => document.getElementById(id);
const embedded = (name) => JSON.parse(byId(`${name}-data`).textContent);

function element(tag, properties = {}, ...content) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...content);
  return made;
}

function shape(tag, attributes, ...content) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...content);
  return made;
}

function coloured(colour, share, properties = {}) {
  const made = element("i", properties);
  Object.assign(made.style, { background: colour, width: `${100 * share}%` });
  return made;
}
