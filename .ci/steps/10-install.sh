.ci/debian.sh g++ make python3 git zip unzip xz-utils bzip2 zstd acl strace fuse3 libfuse3-dev exfat-fuse exfatprogs
npm ci
