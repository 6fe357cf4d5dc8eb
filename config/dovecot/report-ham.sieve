# A user has taken a message out of Junk. That says that it is ham, unless the user is only deleting it.
require ["copy", "environment", "imapsieve", "special-use", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.mailbox" "*" {
  set "mailbox" "${1}";
}

if anyof (specialuse_exists "${mailbox}" "\\Trash", specialuse_exists "${mailbox}" "\\Junk") {
  stop;
}

# Clients make a Trash of their own, in their own language. The name is taken at the top level, or just below INBOX.
set :lower "mailbox" "${mailbox}";
if string :matches "${mailbox}" ["inbox/*", "inbox.*"] {
  set "mailbox" "${1}";
}
if string :matches "${mailbox}" ["*/*", "*.*"] {
  set "mailbox" "${1}";
}
if string :is "${mailbox}" [
  "trash", "bin", "deleted", "deleted items", "deleted messages", "expunged", "papierkorb",
  "gelöscht", "gelöschte elemente", "gelöschte objekte", "corbeille", "Éléments supprimés",
  "papelera", "elementos eliminados", "cestino", "posta eliminata", "lixeira", "lixo",
  "itens excluídos", "itens eliminados", "prullenbak", "prullenmand", "verwijderde items",
  "papperskorg", "papperskorgen", "borttaget", "papirkurv", "slettet post", "slettede elementer",
  "roskakori", "poistetut", "kosz", "elementy usunięte", "koš", "odstraněná pošta", "kuka",
  "törölt elemek", "Çöp kutusu", "silinmiş öğeler", "Κάδος απορριμμάτων", "Корзина", "Удаленные",
  "Удалённые", "Кошик", "אשפה", "المهملات", "ゴミ箱", "ごみ箱", "削除済みアイテム", "已删除", "已删除邮件", "垃圾箱", "垃圾桶",
  "回收站", "刪除的郵件", "휴지통", "지운 편지함", "thùng rác"
] {
  stop;
}

# Another Junk folder.
if string :matches "${mailbox}" ["junk*", "spam*"] {
  stop;
}

if environment :matches "imap.user" "*" {
  pipe :copy "filterd-report" ["ham", "${1}"];
}
