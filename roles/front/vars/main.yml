---
front_packages: [nginx, libnginx-mod-http-js]
