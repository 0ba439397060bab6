.ci/debian.sh g++ make python3 git zip unzip acl strace fuse3 libfuse3-dev exfat-fuse exfatprogs
npm ci
