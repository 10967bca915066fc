"""Survey network files: GNU Gama's gama-local XML, and a plain table."""

from pathlib import Path

from stillmark.errors import InputError
from stillmark.survey.network import Network

MAX_FILE_SIZE = 64 * 2**20
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


def read_network(path: Path) -> Network:
    """The network in a file. A table is known by its suffix, and anything else is read as gama-local XML."""
    try:
        if path.stat().st_size > MAX_FILE_SIZE:
            raise InputError(f"a network file may hold {MAX_FILE_SIZE >> 20} MB at most")
        if path.suffix.lower() in _TABLES:
            from stillmark.formats.networks.table import read_network_table

            return read_network_table(path)
        from stillmark.formats.networks.gama import parse_gama

        return parse_gama(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise (error if path.name in str(error) else InputError(f"{path}: {error}")) from None
