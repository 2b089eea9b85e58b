"""kube-scheduler's rules that go by other pods and by volumes, one to a file."""
