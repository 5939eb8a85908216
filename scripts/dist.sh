#!/usr/bin/env bash
# Builds the release files in dist/. Usage: dist.sh VERSION OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1#v}
shift
# Helm and Terraform accept no other form.
[[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] || { echo "VERSION must look like 1.2.3 or 1.2.3-rc.1, not '$version'" >&2; exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist" "$work/chart"
export COPYFILE_DISABLE=1 # Keeps macOS's resource forks out of the archives.

chart=graft-$version.tgz
cp -R charts/graft "$work/chart/"
sed -E "s/^(version|appVersion): .*/\1: $version/" charts/graft/Chart.yaml >"$work/chart/graft/Chart.yaml"
tar -czf "$work/dist/$chart" -C "$work/chart" graft

for platform in "$@"; do
  os=${platform%/*} arch=${platform#*/}
  stage=$work/${os}_$arch
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch "${GO:-go}" build -trimpath -o "$stage/" \
    -ldflags "-s -w -X github.com/graft-fleet/graft/internal/version.release=$version" ./cmd/...
  suffix=$(GOOS=$os "${GO:-go}" env GOEXE)
  # Terraform and OpenTofu each look for the provider under their own host's name.
  for host in registry.terraform.io registry.opentofu.org; do
    folder=$stage/mirror/$host/graft-fleet/kubernetes/$version/${os}_$arch
    mkdir -p "$folder"
    ln "$stage/terraform-provider-kubernetes$suffix" "$folder/terraform-provider-kubernetes_v$version$suffix"
  done
  cp LICENSE README.md CHANGELOG.md "$work/dist/$chart" "$stage/"
  (cd "$stage" && tar -czf "../dist/graft_${version}_${os}_$arch.tar.gz" -- *)
  cp -R "$stage/mirror" "$work/dist/"
done

checksum=$(command -v sha256sum || echo shasum -a 256)
(cd "$work/dist" && $checksum -- *gz >checksums.txt)
rm -rf dist
mv "$work/dist" dist
ls -d dist/*
