site_name: Secateur
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true  # the estimators' shared parameters are filled in on import
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            filters: ["!^_", "!^set_.*_request$"]
            members_order: source
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - tutorial.md
  - From the shell:
      - how-to/credit.md
      - how-to/survival.md
      - how-to/claims.md
  - From Python:
      - how-to/shape-the-fit.md
      - how-to/steer.md
      - how-to/explain.md
      - how-to/deploy.md
      - how-to/trust.md
      - how-to/sign-off.md
      - how-to/search.md
      - how-to/any-tree.md
      - how-to/own-loss.md
      - how-to/dask.md
  - Background:
      - method.md
      - coming-from-scikit-learn.md
      - coming-from-rpart.md
      - benchmarks.md
      - architecture.md
  - Reference:
      - api.md
      - commands.md
      - table-files.md
      - cells.md
      - format.md
      - limits.md
