greeting: Hello

# The hub sets these for each cluster.
global:
  greenhouse:
    clusterName: unknown
