"""G and P groups, allele codes and antigens, through py-ard's tables. Nothing is downloaded."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

from lecam.errors import InputError


class Codes:
    """Gives the alleles behind a code, or none if py-ard does not know it. py-ard is opened on first use."""

    def __call__(self, code: str) -> list[str]:
        if code.endswith("g"):
            raise InputError(
                f"{code} is a registry's group of alleles, which lecam cannot expand. If the typings and the "
                "reference are both reduced to such groups, remove the g from the names."
            )
        if self._ard is None:
            raise InputError(
                f"{code} stands for a set of alleles (a G or P group, an allele code or an antigen), and cutting it "
                "short would be wrong. Write the alleles out, as in A*02:01/A*02:09, or run `pip install py-ard` and "
                "then `pyard-import`, which fetches its tables."
            )
        if code[-1] in "GP" and code[-2].isdigit():
            return self._groups.get(code, [])
        from pyard.exceptions import PyArdError

        try:
            found = self._ard.expand_mac(code) if "*" in code else self._ard.redux(code, "U2")
        except PyArdError:
            return []
        return [name for name in found.split("/") if name]

    @cached_property
    def _ard(self) -> Any:
        try:
            import pyard
            from pyard.misc import get_default_db_directory
        except ModuleNotFoundError:
            return None
        # "Latest" sorts after the numbered releases.
        if not (tables := sorted(Path(get_default_db_directory()).glob("pyard-*.sqlite3"))):
            return None
        try:
            return pyard.init(tables[-1].stem.removeprefix("pyard-"), data_dir=str(tables[-1].parent), load_mac=False)
        except (Exception, SystemExit) as error:  # py-ard exits on some failures
            raise InputError(f"py-ard cannot open {tables[-1]} ({error}); run `pyard-import --re-install`.") from error

    @cached_property
    def _groups(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for table in (self._ard.ars_mappings.g_group, self._ard.ars_mappings.p_group):
            for allele, names in table.items():
                for name in names.split("/"):
                    groups[name].append(allele)
        return groups
