# `make site` builds the manual into site/. The navigation is made from docs/index.md.
site_name: fusion
site_description: Which imaging channels, features and fusion separate your groups?
strict: true
use_directory_urls: false # So the pages also open without a server.
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/site_hooks.py]
extra_css: [site.css]

theme:
  name: material
  font: false # Web fonts would come from another host.
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey

markdown_extensions:
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify # GitHub's anchors.
        kwds: { case: lower }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
