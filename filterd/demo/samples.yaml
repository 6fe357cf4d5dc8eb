# Made-up mail for `filterd demo`. Each entry is a kind of message: sender, subject, text.
# Every message made from it takes one of the choices in each {a|b}.

ham:
  - - "Facilities <facilities@example.org>"
    - "{Lift|Heating|Car park gate} maintenance on {Monday|Tuesday|Thursday}"
    - >-
      Hello all, the engineers are coming {on Monday morning|after lunch|early next week}, so the {second|third} floor
      may be noisy for a while. Meeting room {A|B|C} is free if you need somewhere quiet. Let us know if that clashes
      with anything. Thanks, Facilities
  - - "Project office <projects@example.org>"
    - "{Agenda for|Minutes of|Notes from} the {planning|budget|design} meeting"
    - >-
      Hi team, I have put the {agenda|minutes|notes} in the shared folder. We still need to agree on {the schedule|the
      budget|who writes the summary}, and I would like to go through the open questions on {Wednesday|Friday}. Could
      you add your comments before then? Thanks
  - - "Build server <builds@example.org>"
    - "Build {412|587|633|701} {passed|failed} on {main|the release branch}"
    - >-
      The nightly build finished in {12|14|19} minutes. {All tests passed|Two tests timed out|One test was skipped}.
      The last commit changed {the parser|the installer|the documentation}. The log is at
      https://builds.example.org/latest and is kept for a week.
  - - "Accounts <accounts@example.org>"
    - "{Expenses|Timesheets|Travel receipts} for {March|June|October}"
    - >-
      Hello, we are closing the books on {Thursday|Friday}. If you still have {receipts|hours} to hand in, please
      leave them in the tray by the printer or bring them to room {104|212}. The figures for the quarter will be in
      the shared folder next week. Thanks, Accounts
  - - "Choir secretary <choir@example.com>"
    - "{Rehearsal|Sectional practice} {moved to Thursday|this week|before the concert}"
    - >-
      Hi everyone, we meet at {seven|half past seven} in the {school hall|library annexe}. We will work on the
      {second movement|last two pieces}, so bring a pencil. Could {the altos|the tenors|someone} help with the chairs
      afterwards? See you there
  - - "Town library <library@example.com>"
    - "The {book|atlas|score} that you reserved is {ready|at the front desk}"
    - >-
      Hello, we will keep it at the front desk until {Saturday|the end of next week}. The reading room is open until
      {six|eight} on weekdays. The reading group meets again on {Tuesday|Wednesday}, and the list for the spring is at
      https://library.example.com/groups
  - - "Allotment committee <garden@example.com>"
    - "{Work morning|Seed swap|Watering rota} on {Saturday|Sunday}"
    - >-
      Hi all, if the weather holds we will {mend the fence|turn the compost|clear the paths} from ten, and have lunch
      together afterwards. There are spare {tomato|bean|leek} seedlings in the shed. Let me know if you can bring
      {a wheelbarrow|a flask of tea}. Thanks
  - - "Support desk <support@example.org>"
    - "Re: {printer on the second floor|laptop docking station|shared calendar}"
    - >-
      Hello, thanks for the details. We {replaced the cable|updated the driver|restarted the server} this morning and
      it seems to work again. Could you try it when you have a moment? I will leave the ticket open until
      {Friday|next week} in case it comes back.
  - - "Editor <editor@example.org>"
    - "Re: draft of the {annual report|handbook|newsletter}"
    - >-
      Hi, I read the draft {last night|on the train} and I think it is nearly there. The {second|third} chapter could
      be shorter, and the table on page {4|9|17} needs last year's figures. Shall we go through my comments {over
      lunch|after the meeting} tomorrow?
  - - "Developers' list <developers@example.com>"
    - "[developers] {Review wanted|Question|Proposal}: {date parsing|the release schedule|slow tests}"
    - >-
      Hi all, I have pushed a branch that {fixes the parser|splits the tests|tidies the documentation}. I am not sure
      about the second commit, so a review would be welcome. If nobody objects I will merge it on {Monday|Thursday},
      before we tag the release. Thanks

spam:
  - - "{Prize Centre|Lottery Board} <{claims|winners}@prizes.example.net>"
    - "{CONGRATULATIONS|Final notice}! You have WON {$2,500,000|$850,000|a luxury cruise}"
    - >-
      Dear lucky winner, your address was selected in our {international|grand} jackpot draw! To claim your cash prize
      send your full name and bank details {within 48 hours|immediately}. Click here now:
      http://prizes.example.net/claim
  - - "{Discount Pharmacy|Pill Outlet} <{sales|offers}@pills.example.net>"
    - "{80%|90%} OFF {miracle pills|all meds}, no prescription!"
    - >-
      Cheapest {pills|meds} online, guaranteed! Lose {10|20} kilos in days with our miracle formula. Discreet free
      shipping, no prescription. Limited offer, {order now|act now}! Click here: http://pills.example.net/buy
  - - "{Crypto Insider|Wealth Club} <{profits|vip}@riches.example.net>"
    - "Turn {$250|$100} into {$18,000|$40,000} {overnight|in 7 days}!"
    - >-
      Our secret {bitcoin|crypto} trading robot earns guaranteed profits while you sleep! Zero risk, {300%|900%}
      returns, instant cash. Only {5|12} exclusive places left. Invest now: http://riches.example.net/join
  - - "{Royal Casino|Lucky Spins} <{bonus|jackpot}@casino.example.net>"
    - "{200|500} FREE spins and a {$1,000|$3,000} bonus!"
    - >-
      Exclusive VIP offer! Claim your free casino bonus, no deposit required. Win the {mega|million dollar} jackpot
      {tonight|instantly}! Offer expires at midnight. Play now: http://casino.example.net/spin
  - - "{Instant Loans|Easy Credit} <{approvals|cash}@loans.example.net>"
    - "You are PRE-APPROVED for {$15,000|$50,000}!"
    - >-
      Bad credit? No problem! Get instant cash with no credit check, {100%|fully} guaranteed. Erase your debt
      {today|forever} at our lowest rates ever. Limited offer, apply now: http://loans.example.net/apply
  - - "{Foreign Remittance|Estate Trustee} <{trustee|funds}@estate.example.net>"
    - "{URGENT|CONFIDENTIAL} business proposal: {$9.5|$21} million"
    - >-
      Dear beneficiary, a deceased client left unclaimed funds of several million dollars. I seek your urgent
      assistance to transfer this {inheritance|fortune}, for a {30%|40%} share, 100% risk free. Kindly send your bank
      details and passport immediately.
  - - "{Luxury Outlet|Replica Store} <{deals|sale}@replicas.example.net>"
    - "Designer {watches|handbags|sunglasses} from {$19|$29}!"
    - >-
      Unbeatable clearance sale! Luxury replica brands at {85%|95%} discount, free shipping worldwide. Buy one, get
      {one|two} FREE! Hurry, limited stock. Shop now: http://replicas.example.net/sale

# A campaign unlike the spam above. Its messages differ in sender, subject, wording and numbers.
campaign:
  - - "Parcel redelivery desk <desk@parcels.example.com>"
    - "Your parcel is waiting at our depot"
    - >-
      Hello, our courier called this morning but could not deliver your parcel: postage underpaid. To arrange
      redelivery, confirm your postcode and settle a customs surcharge of 1.99 by card at
      https://parcels.example.com/redelivery quoting consignment 48213. Storage charges accrue daily. Uncollected
      parcels go back to their shipper, and cannot be traced or refunded. Automated dispatch notification, Parcel
      Logistics, regional sorting hub.
  - - "Parcel redelivery service <notices@parcels.example.com>"
    - "Parcel held at our depot: postage underpaid"
    - >-
      Our courier could not deliver your parcel: postage underpaid. Storage charges accrue daily. To arrange
      redelivery, confirm your postcode and settle a customs surcharge of 2.49 by card at
      https://parcels.example.com/redelivery quoting consignment 90577. Uncollected parcels go back to their shipper,
      and cannot be traced or refunded. Automated dispatch notification, Parcel Logistics, regional sorting hub.
  - - "Parcel redelivery depot <depot@parcels.example.com>"
    - "Reminder: your parcel is waiting"
    - >-
      Your parcel is waiting at our depot: postage underpaid. Confirm your postcode and settle a customs surcharge of
      2.99 by card at https://parcels.example.com/redelivery quoting consignment 71904. Storage charges accrue daily.
      Uncollected parcels go back to their shipper, and cannot be traced or refunded. Automated dispatch notification,
      Parcel Logistics, regional sorting hub.
