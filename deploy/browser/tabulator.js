import {
  ColumnCalcsModule, FormatModule, FrozenColumnsModule, MoveColumnsModule, ResizeColumnsModule,
  ResizeTableModule, Tabulator,
} from "tabulator-tables/src/js/builds/esm.js";
import "tabulator-tables/dist/css/tabulator_simple.css";

Tabulator.registerModule([
  ColumnCalcsModule, FormatModule, FrozenColumnsModule, MoveColumnsModule, ResizeColumnsModule,
  ResizeTableModule,
]);

export { Tabulator };
