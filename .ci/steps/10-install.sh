.ci/debian.sh g++ make python3 git zip unzip bubblewrap
npm ci
