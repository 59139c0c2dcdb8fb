site_name: coevo
strict: true
# Plain file names, so that the site can be read from a folder. Only its search needs `mkdocs serve`.
use_directory_urls: false
hooks: [docs/site/hooks.py]
exclude_docs: |
  /site/hooks.py
  __pycache__/
not_in_nav: /source/
extra_css: [site/style.css]

theme:
  name: readthedocs
  # It would come from a CDN. Pygments colours the code when the site is built.
  highlightjs: false
  navigation_depth: 3

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            docstring_section_style: list
            inherited_members: true
            merge_init_into_class: true
            members_order: [__all__, source]
            filters: ["!^_"]

nav:
  - Start:
      - Overview: index.md
      - install.md
      - concepts.md
  - Tutorials:
      - Your own environment: tutorial-environment.md
      - Your own equations: tutorial-equations.md
      - Generated tasks: tutorial-evolution.md
  - Tasks:
      - own-environments.md
      - systems.md
      - tasks.md
      - rewards.md
      - equilibria.md
      - terrain.md
      - gymnasium.md
  - Teachers:
      - evolution.md
      - curricula.md
      - remote-learners.md
      - Extending: extending.md
  - Learners:
      - search.md
      - ppo.md
      - generalist.md
      - compare.md
  - Reading results:
      - tic.md
      - innovation.md
      - history.md
      - report.md
      - dashboard.md
      - pictures.md
  - Servers and machines:
      - server.md
      - lab.md
      - storage.md
      - gpu.md
      - cluster.md
  - Reference:
      - commands.md
      - api.md
      - api-client.md
      - protocol.md
  - Evidence:
      - papers.md
      - study.md
      - results.md
      - performance.md
  - Development:
      - architecture.md
      - contributing.md
      - changelog.md
