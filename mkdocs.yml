site_name: maxmargin
site_dir: build/site
strict: true
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - clustering.md
  - limits.md
  - minimax.md
  - local-margins.md
  - uncertainty.md
  - zhang-wu.md
  - replication.md
  - speech.md
  - command.md
  - formats.md
  - large-data.md
  - api.md
  - architecture.md
  - benchmarks.md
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
