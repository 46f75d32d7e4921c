site_name: fastlin
site_description: Linear and logistic regression, right on raw data by default and fast on a CPU
site_dir: build/site
strict: true

theme:
  name: readthedocs
  navigation_depth: 3

validation:
  omitted_files: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Coming from scikit-learn: scikit-learn.md
  - Fitting:
      - models.md
      - descent.md
      - scaling.md
      - penalties.md
      - families.md
  - Data:
      - tables.md
      - input.md
      - large-data.md
      - files.md
  - Results:
      - evaluation.md
      - summary.md
      - pictures.md
  - Performance:
      - speed.md
      - vectorisation.md
      - backends.md
      - platforms.md
  - Reference:
      - reference.md
      - architecture.md

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # Shared parameters join the docstrings at import, so the source alone lacks them.
            force_inspection: true
            docstring_style: numpy
            docstring_section_style: list
            inherited_members: true
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: true
            show_source: false
            show_bases: false
            filters: ["!^_"]
