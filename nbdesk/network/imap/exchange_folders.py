"""The folders that Microsoft Exchange lists over IMAP although they hold no mail.

They have no attribute, and their names follow the mailbox's language.
"""

from collections.abc import Collection

# One row per language: Calendar, Contacts, Tasks, Journal, Notes and Sync Issues, with their variants.
_NAMES_BY_LANGUAGE = (
    "Calendar, Contacts, Tasks, Journal, Notes, Sync Issues, Suggested Contacts",
    "Kalender, Kontakte, Aufgaben, Journal, Notizen, Synchronisierungsprobleme, Vorgeschlagene Kontakte",
    "Calendrier, Contacts, Tâches, Journal, Notes, Problèmes de synchronisation, Contacts suggérés",
    "Calendario, Contactos, Tareas, Diario, Notas, Problemas de sincronización",
    "Calendario, Contatti, Attività, Diario, Note, Problemi di sincronizzazione",
    "Calendário, Contatos, Contactos, Tarefas, Diário, Anotações, Notas, Problemas de Sincronização",
    "Agenda, Contactpersonen, Taken, Logboek, Notities, Synchronisatieproblemen",
    "Kalender, Kontakter, Uppgifter, Journal, Anteckningar, Synkroniseringsproblem",
    "Kalender, Kontakter, Kontaktpersoner, Opgaver, Journal, Noter, Synkroniseringsfejl",
    "Kalender, Kontakter, Oppgaver, Logg, Notater, Synkroniseringsproblemer",
    "Kalenteri, Yhteystiedot, Tehtävät, Päivyri, Muistilaput, Synkronointiongelmat",
    "Kalendarz, Kontakty, Zadania, Dziennik, Notatki, Problemy z synchronizacją",
    "Kalendář, Kontakty, Úkoly, Deník, Poznámky, Problémy se synchronizací",
    "Takvim, Kişiler, Görevler, Günlük, Notlar, Eşitleme Sorunları",
    "Календарь, Контакты, Задачи, Дневник, Заметки, Ошибки синхронизации",
    "予定表, 連絡先, タスク, ジャーナル, メモ, 同期の問題, 同期の失敗",
    "日历, 联系人, 任务, 日记, 便笺, 同步问题",
    "行事曆, 連絡人, 工作, 日誌, 記事, 同步問題",
    "일정, 연락처, 작업, 업무 일지, 메모, 동기화 문제",
)


def find_non_mail_folders(top_level_names: Collection[str]) -> set[str]:
    """Return the non-mail folders among an Exchange mailbox's `top_level_names`.

    Only the language with the most matches applies: "Agenda" in an English mailbox is the user's own folder.
    """
    languages = (set(row.casefold().split(", ")) for row in _NAMES_BY_LANGUAGE)
    matches = ({name for name in top_level_names if name.casefold() in names} for names in languages)
    best_match = max(matches, key=len)
    # A single match does not identify the language.
    return best_match if len(best_match) > 1 else set()
