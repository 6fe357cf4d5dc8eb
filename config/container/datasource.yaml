# Grafana in compose.yaml.
apiVersion: 1
datasources:
  - name: Prometheus for filterd
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s # the scrape interval, from which Grafana works out $__rate_interval
