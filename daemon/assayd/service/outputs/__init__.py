"""Where results go. Each module has a `Settings`, derived from `config.OutputSettings`."""

OUTPUTS = {
    "zmq": "assayd.service.outputs.zeromq",
    "csv": "assayd.service.outputs.daily_csv",
    "mqtt": "assayd.service.outputs.mqtt",
    "modbus": "assayd.service.outputs.modbus",
    "opcua": "assayd.service.outputs.opcua",
}
