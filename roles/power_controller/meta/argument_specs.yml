---
argument_specs:
  main:
    short_description: The power controller and the site CA, on the control host
    options:
      power_controller_port:
        type: int
        description: The port on which the controller listens.
      power_controller_metrics_listen:
        type: str
        description: An `ADDRESS:PORT` on which anyone may read `/metrics`, with no TLS. If empty, that takes a certificate.
      power_controller_address:
        type: str
        description: The name or address by which agents reach the control host.
      power_controller_operator_url:
        type: str
        description: Where `rackwright status` reaches the controller. Set it if you go through a tunnel.
