version: 1
disable_existing_loggers: false
formatters:
  plain: {format: "%(asctime)s %(message)s", datefmt: "%H:%M:%S"}
handlers:
  console: {class: logging.StreamHandler, formatter: plain, stream: "ext://sys.stdout"}
loggers:
  kedro.runner: {level: INFO}
  hazardformer: {level: INFO}
root:
  level: WARNING
  handlers: [console]
