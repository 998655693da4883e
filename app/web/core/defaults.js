// The service's own settings, which it writes into the page.

export const defaults = JSON.parse(document.documentElement.dataset.defaults);
