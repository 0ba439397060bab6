[ -x .cache/seaweedfs/bin/weed ] || micromamba create -y -q -p "$PWD/.cache/seaweedfs" -c conda-forge seaweedfs
[ -x .cache/minio/bin/minio ] || micromamba create -y -q -p "$PWD/.cache/minio" -c conda-forge minio-server
export AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED=true
ROOTGUARD_TESTS=all npx vitest run test/store/s3
