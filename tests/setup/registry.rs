//! A stand-in for npm's registry on loopback, which serves the packages of local releases.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Map, Value, json};
use tiny_http::{Request, Response, Server};

use crate::sandbox::stdout_of;

struct Package {
    manifest: Value,
    file: PathBuf,
}

pub struct Registry {
    pub url: String,
    /// Oldest first.
    packages: Arc<Mutex<Vec<Package>>>,
    server: Arc<Server>,
}

impl Registry {
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", server.server_addr());
        let registry = Self { url, packages: Arc::default(), server: server.clone() };
        let packages = registry.packages.clone();
        thread::spawn(move || {
            server.incoming_requests().for_each(|request| serve(&packages.lock().unwrap(), request));
        });
        registry
    }

    /// Publishes each npm package in a release's folder.
    pub fn publish(&self, release: &Path) {
        let files = fs::read_dir(release).unwrap().map(|entry| entry.unwrap().path());
        for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "tgz")) {
            let unpacked = Command::new("tar").arg("-xzOf").arg(&file).arg("package/package.json").output();
            let mut manifest: Value = serde_json::from_str(&stdout_of(unpacked.unwrap())).unwrap();
            let tarball = format!("{}/-/{}", self.url, file.file_name().unwrap().display());
            manifest["dist"] = json!({"tarball": tarball});
            self.packages.lock().unwrap().push(Package { manifest, file });
        }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(packages: &[Package], request: Request) {
    let wanted = request.url().rsplit('/').next().unwrap().to_owned();
    let releases: Vec<_> = packages.iter().filter(|package| package.manifest["name"] == wanted).collect();
    let response = if let Some(package) = packages.iter().find(|package| package.file.ends_with(&wanted)) {
        Response::from_file(File::open(&package.file).unwrap()).boxed()
    } else if let Some(latest) = releases.last() {
        let version_of = |package: &Package| package.manifest["version"].as_str().unwrap().to_owned();
        let versions: Map<_, _> =
            releases.iter().map(|package| (version_of(package), package.manifest.clone())).collect();
        let listing =
            json!({"name": wanted, "dist-tags": {"latest": version_of(latest)}, "versions": versions});
        Response::from_string(listing.to_string()).boxed()
    } else {
        Response::empty(404).boxed()
    };
    _ = request.respond(response);
}
