---
grafana_packages: ["grafana={{ grafana_version }}"]
