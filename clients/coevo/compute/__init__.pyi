from .cluster import open_cluster as open_cluster
from .processes import open_processes as open_processes
