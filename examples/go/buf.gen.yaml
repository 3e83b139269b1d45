version: v2
clean: true
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: moorage-example/gen
plugins:
  - local: [go, tool, protoc-gen-go]
    out: gen
    opt: paths=source_relative
inputs:
  - directory: ../../proto
