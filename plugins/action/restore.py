"""Opens a backup, judges whether it may be restored, and unless `check_only` restores it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qual.errors import InputError
from rackwright.backup.action import BackupAction
from rackwright.backup.content import Outcome, Request, Survey
from rackwright.backup.operator_side import keys_folder, restore_keys
from rackwright.backup.recovery import obstacles
from rackwright.backup.sealing import read_backup, read_passphrase
from rackwright.files import read_if_present
from rackwright.power import operator
from rackwright.serving.gateway.keys import hash_of, read_keys
from rackwright.site.model import Site
from rackwright.words import listing


class ActionModule(BackupAction):
    def act(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        if not arguments["file"]:
            raise InputError("Name the backup to restore: -e backup_file=FILE.")
        passphrase = read_passphrase(arguments["passphrase_file"])
        content = read_backup(Path(arguments["file"]).expanduser(), passphrase)
        plan, inventory_dir = variables["site_plan"], Path(variables["inventory_dir"])
        answers = {name: variables["hostvars"][name].get("backup_survey", {}) for name in plan["nodes"]}
        surveys = {name: Survey(**each["survey"]) for name, each in answers.items() if "survey" in each}
        if found := "\n".join(
            obstacles(
                content,
                (plan["control"], Survey(**variables["backup_control_survey"]["survey"])),
                surveys,
                replace_ca=arguments["replace_ca"],
                old_controller_is_off=arguments["old_controller_is_off"],
            )
        ):
            raise InputError(f"{found}\nNothing was changed.")
        held_keys = read_keys(keys_folder(inventory_dir))
        notes = [f"The backup is of {content.created_at:%Y-%m-%d %H:%M} UTC."]
        if arguments.get("check_only"):
            return {"notes": notes}
        own_certificate = operator.credentials(inventory_dir / operator.FOLDER_NAME).certificate
        request = Request(
            content=content,
            site=Site.model_validate_json(plan["site_json"]),
            retired=plan["retired"],
            surveys=surveys,
            operator_certificate=read_if_present(own_certificate).decode(errors="replace"),
            held_key_hashes={name: hash_of(key) for name, key in held_keys.items()},
            replace_ca=arguments["replace_ca"],
        )
        answer = self.ask_control_host("restore", request.model_dump_json(), variables)
        outcome = Outcome.model_validate_json(answer)
        key_notes = restore_keys(inventory_dir, content, outcome.working_clients)
        notes += [*outcome.notes, *key_notes]
        if unasked := [name for name in plan["nodes"] if name not in surveys]:
            notes.append(
                f"Not asked: {listing(unasked)}. If one is newer than the backup, restore again with it."
            )
        return {"changed": outcome.changed or bool(key_notes), "notes": notes}
