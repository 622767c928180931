from typing import Any, NoReturn

from django.db.backends.dummy import base

from apps.core.pinning import out_of_reach


class DatabaseWrapper(base.DatabaseWrapper):
    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise out_of_reach(self.settings_dict["NAME"])

    _cursor = ensure_connection = _refuse
