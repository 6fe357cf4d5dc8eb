# Install in /etc/grafana/provisioning/dashboards, and filterd.json in the folder named below.
apiVersion: 1
providers:
  - name: filterd
    type: file
    options:
      path: /var/lib/grafana/dashboards/filterd
