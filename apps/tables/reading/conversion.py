"""Turn spooled blocks into what PostgreSQL is given."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from apps.tables.reading.spool import Block, Spool

Rewrite = Callable[[pl.Series], pl.Series]


@dataclass(frozen=True)
class Conversion:
    spool: Spool
    rewrites: dict[int, Rewrite | None]  # By position, for each column that is kept.

    def frame(self, block: Block) -> pl.DataFrame:
        columns = self.spool.frame(block).get_columns()
        return pl.DataFrame(
            {
                str(position): rewrite(columns[position]) if rewrite else columns[position]
                for position, rewrite in self.rewrites.items()
            }
        )

    def csv(self, block: Block) -> bytes:
        if len(self.rewrites) == self.spool.width and not any(self.rewrites.values()):
            return self.spool.csv(block)
        return self.spool.serialise(self.frame(block))
