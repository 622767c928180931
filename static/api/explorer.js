const explorer = document.getElementById("explorer");
SwaggerUIBundle({
  domNode: explorer,
  url: explorer.dataset.url,
  defaultModelsExpandDepth: -1,
  tryItOutEnabled: true,
  // Or it would send the Console's address to an outside service.
  validatorUrl: null,
});
