import { enhanceLinks } from "./picker.js";

enhanceLinks(document);
