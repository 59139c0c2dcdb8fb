from .catalog import SEARCHES as SEARCHES
from .catalog import on_cpu as on_cpu
from .search import run_searches as run_searches
from .settings import RacedSettings as RacedSettings
from .settings import SearchJob as SearchJob
from .settings import SearchResult as SearchResult
from .settings import SearchSettings as SearchSettings
