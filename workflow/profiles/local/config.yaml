retries: 1
show-failed-logs: true
