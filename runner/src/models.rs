//! Which model does a step.

use orchd_hosts::host_of_model;
use orchd_proto::host::Host;
use orchd_proto::pipeline::{Pipeline, Step};
use orchd_proto::settings::Runs;

use crate::options::Options;

/// Chooses the models of one run, so that no host is given another's.
pub struct Models {
    /// That of `--model`.
    forced: Option<String>,
    usual: Option<String>,
    usual_host: Host,
    /// A run that knows of no other host passes any name on, since a proxy may serve any model.
    has_one_host: bool,
}

impl Models {
    pub fn new<'a>(
        pipelines: impl IntoIterator<Item = &'a Pipeline>,
        options: &Options,
        settings: &Runs,
    ) -> Self {
        let named = pipelines.into_iter().flat_map(|pipeline| &pipeline.steps).filter_map(|step| step.host);
        let mut hosts = named.chain([settings.host]).chain(settings.fallback_host);
        Self {
            forced: options.model.clone(),
            usual: settings.model.clone(),
            usual_host: settings.host,
            has_one_host: options.host.is_none() && hosts.all(|host| host == Host::OF_CONVERSATIONS),
        }
    }

    /// The model of a step on `host`. `own` is the step's or its agent's. None leaves the choice to the host.
    pub fn of<'a>(&'a self, step: &Step, own: Option<&'a str>, host: Host) -> Option<&'a str> {
        // A name that no maker uses is meant for the host that the step has by default.
        let fits = |model: &&str, meant_for: Host| {
            self.has_one_host || host_of_model(model).unwrap_or(meant_for) == host
        };
        let own_host = match step.model {
            Some(_) => step.host.unwrap_or(self.usual_host),
            None => Host::OF_CONVERSATIONS,
        };
        let forced = self.forced.as_deref().filter(|model| fits(model, self.usual_host));
        let own = own.filter(|model| *model != "inherit" && fits(model, own_host));
        forced.or(own).or(self.usual.as_deref().filter(|model| fits(model, self.usual_host)))
    }
}
