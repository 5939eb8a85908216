# What a reader of the docs has at hand: a checkout, clusters, and the files that the pages name.
set -eEuo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
export HOME=$PWD/home
ln -s "$CHECKOUT/charts" "$CHECKOUT/examples" .
ln -s "$(dirname "$(type -P graft-operator)")" bin

helm() { "$HELM" "$@"; }

# A reader leaves the operator running. Here it only has to start.
graft-operator() {
  if [ "$1" != run ]; then
    command graft-operator "$@"
    return
  fi
  local log
  log=$(mktemp)
  "$(type -P graft-operator)" "$@" --metrics-bind-address 0 --health-probe-bind-address 0 2>"$log" &
  until grep -q '"starting"' "$log"; do
    kill -0 $! || { cat "$log" && return 1; }
    sleep 0.1
  done
  kill $!
}

prepare_fleet() {
  # Greenhouse's webhook configurations, without their webhooks.
  for type in Mutating Validating; do
    printf 'apiVersion: admissionregistration.k8s.io/v1\nkind: %sWebhookConfiguration\nmetadata: {name: greenhouse-%s-webhook-configuration}\n' $type "$(tr MV mv <<<$type)" |
      kubectl create -f -
  done
  graft-operator crds --controllers onboarding,clusters,plugins | kubectl apply --server-side -f -
  kubectl wait crd --all --for condition=Established
  kubectl apply -f "$GRAFT_SANDBOX_DIR/examples.yaml"
  cp "$GRAFT_LEGACY_KUBECONFIG" eu-1.kubeconfig

  KUBECONFIG=$GRAFT_WEB_KUBECONFIG:$GRAFT_LEGACY_KUBECONFIG kubectl config view --flatten >migration.kubeconfig
  (
    export KUBECONFIG=migration.kubeconfig
    kubectl config rename-context web old
    kubectl config rename-context legacy new
    kubectl create namespace shop
    mkdir manifests
    kubectl create deployment web -n shop --image example.com/web:1 --dry-run=client -o yaml >manifests/web.yaml
    kubectl apply -f manifests
    kubectl get deployments -n shop -o yaml >dump.yaml
  )
}

prepare_secrets() {
  kubectl config view --flatten >shop.kubeconfig
  export KUBECONFIG=$PWD/shop.kubeconfig
  kubectl config set-context --current --namespace shop
  kubectl create namespace onepassword
  echo example >token.txt
}

begin() {
  echo "=== $1"
  trap wait EXIT
  case $1 in
  docs/migrate.md | docs/switching/crane.md) export KUBECONFIG=$PWD/migration.kubeconfig ;;
  esac
}
