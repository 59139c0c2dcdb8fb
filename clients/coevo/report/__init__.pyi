from .events import save_events as save_events
from .files import save_figure as save_figure
from .pages.catalog import report_html as report_html
