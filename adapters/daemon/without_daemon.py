"""Requests while no daemon runs: the command takes the lock, and does what the daemon would."""

import time

from adapters.config.schema import Config
from adapters.daemon.fitting import Stopped
from adapters.daemon.jobs import Jobs
from adapters.daemon.pipeline import Pipeline
from adapters.daemon.requests import Accept, Answer, Switch
from adapters.daemon.results import job_folder
from adapters.daemon.serving import Serving
from adapters.daemon.vitals import Flag
from adapters.progress import progress_bar
from adapters.store.retention import trim_folders
from adapters.store.writer import open_store


def accept_without_daemon(config: Config, request: Accept, stop: Flag) -> Answer:
    with open_store(config) as store:
        lineup = store.lineup()
        assert lineup
        pipeline = Pipeline(config, store, {}, lineup, time.time(), live=False)
        jobs = Jobs(config, store, pipeline, live=False)
        answer = jobs.accept_traffic(request)
        store.commit()
        job = store.running_job()
        if answer.refusal or job is None or job.kind != "refit":  # an unfinished retrain comes first
            return answer
        pipeline.unscore()  # no more input will come to close the window
        try:
            jobs.launch()
            with progress_bar(logs=False) as report:
                while not jobs.collect():
                    if stop.raised:
                        raise Stopped
                    report(*job_folder(config.bundle_dir, job).progress())
                    time.sleep(0.05)
        finally:
            jobs.leave()
        store.commit()
        trim_folders(store, config)
        return answer


def switch_without_daemon(config: Config, request: Switch) -> Answer:
    with open_store(config) as store:
        lineup = store.lineup()
        assert lineup
        pipeline = Pipeline(config, store, {}, lineup, time.time(), live=False)
        answer = Jobs(config, store, pipeline, live=False).switch(request)
        store.commit()
        if not answer.refusal:
            Serving(config, store).finish(pipeline.lineup.model)
        return answer
