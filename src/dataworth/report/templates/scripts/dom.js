// Elements. What is given as a child only ever becomes a text node, never markup.
const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Shortcuts are single keys, so the browser's own keep working.
const shortcutOf = (event) =>
  event.ctrlKey || event.metaKey || event.altKey ? "" : event.key.toLowerCase();
