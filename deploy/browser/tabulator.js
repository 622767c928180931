import {
  ColumnCalcsModule, FormatModule, FrozenColumnsModule, MoveColumnsModule, ResizeColumnsModule,
  Renderer, ResizeTableModule, Tabulator,
} from "tabulator-tables/src/js/builds/esm.js";
import "tabulator-tables/dist/css/tabulator_simple.css";

Tabulator.registerModule([
  ColumnCalcsModule, FormatModule, FrozenColumnsModule, MoveColumnsModule, ResizeColumnsModule,
  ResizeTableModule,
]);

export { Renderer, Tabulator };
