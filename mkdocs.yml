site_name: maxmargin
site_dir: build/site
strict: true
theme: readthedocs
extra_css: [tables.css]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Overview: index.md
  - Walk-throughs:
      - walkthroughs/segments.md
      - walkthroughs/territories.md
      - walkthroughs/topics.md
      - walkthroughs/screening.md
      - walkthroughs/forecast.md
  - Guides:
      - clustering.md
      - after-the-fit.md
      - groups.md
      - limits.md
      - minimax.md
      - local-margins.md
      - uncertainty.md
      - forecasting.md
      - speech.md
      - command.md
      - large-data.md
  - Research:
      - zhang-wu.md
      - replication.md
  - Reference:
      - api.md
      - formats.md
      - benchmarks.md
      - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # A docstring may name several parameters in one entry, or refer to another class's.
            docstring_options: {warnings: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
