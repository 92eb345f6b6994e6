"""Stop word lists by ISO 639-1 code, in ordinary spelling. `stop_words` normalizes them like any other text."""

# Articles, pronouns, prepositions, conjunctions, auxiliaries and particles. No entry is a content word.
FUNCTION_WORDS = {
    "en": """a about above according across actually after afterwards again against ago all almost along already
        also although always am amid among amongst an and another any anybody anyhow anymore anyone anything anyway
        anywhere are around as at away be became because become becomes been before behind being below beside
        besides between beyond both but by can cannot cant cf could despite did didnt do does doesnt doing done dont
        down during each eg either else elsewhere enough especially et etc even ever every everybody everyone
        everything everywhere except few for from further furthermore get gets getting gonna got gotten had has hath
        have having he hence her here hereafter hereby herein heretofore herewith hers herself him himself his
        hitherto how however i ie if ii iii im in indeed instead into is isnt it its itself ive just least less lest
        let like many may maybe me meanwhile merely might more moreover most mostly mr mrs ms much must my myself
        namely neither never nevertheless no nobody none nonetheless nor not nothing notwithstanding now nowhere of
        off often oh ok okay on once one ones oneself only onto or other others otherwise ought our ours ourselves
        out over own per perhaps pp probably quite rather really same several shall she should since so some
        somebody somehow someone something sometimes somewhat somewhere soon still such than that thats the thee
        their theirs them themselves then there thereafter thereby therefore therein thereof thereon thereto these
        they this those thou though through throughout thus thy till to together too toward towards two under unless
        unlike until unto up upon us various versus very via vs was we well were what whatever when whence whenever
        where whereas whereby wherein wherever whether which whichever while whilst who whoever whom whose why will
        with within without would ye yeah yes yet you your yours yourself yourselves""",
    "de": """ab aber alle allein allem allen aller allerdings alles als also am an andere anderem anderen anderer
        anderes ans auch auf aufgrund aus außer außerdem bei beide beiden beim bereits bevor bin bis bisher bist bzw
        da dabei dadurch dafür dagegen daher damals damit danach dann daran darauf daraus darf darin darüber darum
        darunter das dass davon davor dazu dein deine dem demnach den denen denn dennoch der deren derzeit des
        deshalb dessen dich die dies diese diesem diesen dieser dieses dir doch dort drei du durch dürfen dürfte
        eben eher ein eine einem einen einer eines einige einigen einmal er erst es etwa etwas euch euer eure fast
        für ganz gar gegen gegenüber gerade gewesen geworden gibt hab habe haben hast hat hatte hatten hätte hätten
        hier hin hinter ich ihm ihn ihnen ihr ihre ihrem ihren ihrer ihres im immer in indem innerhalb ins ist ja je
        jede jedem jeden jeder jedes jedoch jemand jene jenen jener jetzt kann kannst kaum kein keine keinem keinen
        keiner konnte konnten können könne könnte könnten lassen lässt laut mal man manche mehr mehrere mein meine
        meinem meinen meiner mich mir mit muss musste müssen müsse nach nachdem neben nein nicht nichts nie noch nun
        nur ob obwohl oder oft ohne pro rund schon sehr sei seid seien sein seine seinem seinen seiner seines seit
        selbst sich sie sind so sogar solche solchen soll sollen sollte sollten sondern sonst sowie sowohl statt
        trotz über um und uns unser unsere unserem unseren unserer unter viel viele vielen vielleicht vom von vor
        wann war waren wäre wären während warum was weder wegen weil weiter weitere weiteren welche welchen welcher
        welches wenig weniger wenn wer werde werden wie wieder will wir wird wirst wo wobei wohl wollen wollte
        worden wurde wurden würde würden zu zudem zum zur zwar zwei zwischen""",
    "fr": """à afin ai aient ainsi ait alors après as assez au aucun aucune aujourd'hui auprès auquel aura aurait
        auront aussi autant autre autres aux avaient avais avait avant avec avez avoir avons ayant beaucoup bien ça
        car ce ceci cela celle celles celui cependant certaines certains ces cet cette ceux chacun chaque chez ci
        comme comment contre dans de déjà depuis des dès deux doit doivent donc dont du elle elles en encore enfin
        ensuite entre es est et étaient étais était étant été êtes être eu eux faire fait faut font fut ici il ils
        jamais je jusque la là laquelle le lequel les lesquels leur leurs lors lorsque lui ma mais malgré me même
        mêmes mes moi moins mon ne ni non nos notre nous on ont ou où oui par parce parmi pas pendant peu peut
        peuvent plus plusieurs pour pourquoi pourrait puis quand que quel quelle quelles quelque quelques quels qui
        quoi rien sa sans se selon sera serait seront ses si soit sommes son sont sous souvent suis sur ta tandis
        tant te tel telle tes toi ton toujours tous tout toute toutes très trop tu un une va vers vos votre vous y""",
    "es": """a además ahí ahora al algo algún alguna algunas alguno algunos allí ante antes aquel aquella aquellos
        aquí así aun aún aunque cada casi como cómo con contra cual cuál cuales cualquier cuando cuándo cuanto cuyo
        de debe del desde después donde dónde dos durante e el él ella ellas ello ellos en entonces entre era eran
        eres es esa esas ese eso esos esta está estaba estaban estamos están estar estas este esto estos estoy fue
        fueron ha haber había habían hace hacia han has hasta hay haya he hemos la las le les lo los luego más me
        mediante menos mi mí mientras mis misma mismo mucha muchas mucho muchos muy nada nadie ni ningún ninguna no
        nos nosotros nuestra nuestras nuestro nuestros nunca o os otra otras otro otros para pero poco por porque
        puede pueden pues que qué quien quién quienes se sea según ser será sería si sí sido siempre siendo sin sino
        sobre solo sólo somos son soy su sus tal también tampoco tan tanto te tener tengo ti tiene tienen toda todas
        todavía todo todos tras tu tú tus un una unas uno unos usted ustedes y ya yo""",
    "it": """a abbiamo ad agli ai al alcune alcuni alla alle allo allora altra altre altri altro anche ancora avere
        aveva avevano avuto che chi ci ciò come con contro cosa così cui da dagli dai dal dalla dalle degli dei del
        della delle dello deve di dopo dove due durante e è ecco ed era erano essere fa fare fino fra fu già gli ha
        hai hanno ho i il in invece io la le lei li lo loro lui ma mai me meno mentre mi mia mio molti molto ne né
        negli nei nel nella nelle nello noi non nostra nostri nostro o ogni oltre ora per perché però più poco poi
        possono può qualche quale quali quando quanto quasi quel quella quelle quelli quello questa queste questi
        questo qui quindi sarà sarebbe se sé sempre senza si sia siamo solo sono sopra sotto sta stata stati stessa
        stesso su sua sue sui sul sulla sulle suo suoi tanto te ti tra troppo tu tua tuo tutta tutte tutti tutto un
        una uno verso vi viene voi""",
    "pt": """a à agora ainda além algo algum alguma algumas alguns antes ao aos apenas após aquela aquele aqui as às
        assim até bem cada com como contra da das de dela dele deles depois desde dessa desse desta deste deve do
        dois dos duas durante e é ela elas ele eles em enquanto então entre era eram essa essas esse esses esta está
        estão estar estas estava este estes estou eu foi foram há havia isso isto já lá lhe mais mas me menos mesma
        mesmo meu meus minha muita muitas muito muitos na nada não nas nem nessa nesse nesta neste no nos nós nossa
        nosso num numa nunca o onde os ou outra outras outro outros para pela pelas pelo pelos pode podem pois por
        porém porque pouco pra quais qual qualquer quando quanto que quem são se seja sem sempre sendo ser será
        seria seu seus sido sim só sob sobre sou sua suas tal também tão te tem têm tenho ter teve tinha toda todas
        todo todos tu tudo um uma vai você vocês""",
    "nl": """aan af al alle alleen alles als altijd ander andere ben bij binnen daar daarom dan dat de deze die dit
        doch doen door dus echter een eens elk elke en er erg geen geweest haar had hadden heb hebben hebt heeft
        heel hem hen het hier hij hoe hun iemand iets ik in is ja je jij jouw jullie kan kon kunnen kunt maar mag me
        mee meer men met mij mijn moet moeten na naar nee niet niets nog nooit nu of om omdat onder ons onze ook op
        over reeds sinds te tegen terwijl tijdens toch toe toen tot tussen twee u uit uw van vanaf veel volgens voor
        waar waarom wanneer want waren was wat we weer wel welke werd werden wie wij wil willen worden wordt zal ze
        zelf zich zij zijn zo zoals zonder zou zouden zullen""",
    "sv": """alla allt andra att av bara bland blev bli blir blivit de dem den denna deras dess dessa det detta dig
        din du då där därför efter eftersom ej eller en enligt er ett finns från får för genom ha hade han hans har
        henne hennes hon honom hos hur här i in ingen inget inom inte jag ju kan kommer kunde kunna man med mellan
        men mer mig min mina mitt mot mycket många måste ned ni nu när någon något några och också om oss på redan
        samma sedan sig sin sina sitt själv ska skall skulle som så till två under upp ur ut utan vad var vara
        varför varit varje vem vi vid vilka vilken vilket vill vår våra än är även över""",
    "da": """af al alle alt anden andet andre at bare blev blevet blive bliver da de dem den denne der deres derfor
        det dette dig din disse dog du efter eller en end er et for fordi fra få før ham han hans har havde have
        hende hendes her hos hun hvad hvem hvilke hvis hvor hvordan hvorfor i ifølge ikke ind ingen jeg jo kan kun
        kunne man mange med meget mellem men mere mig min mod må ned noget nogle nu når og også om op os over på
        selv siden sig sin sine sit skal skulle som så sådan til to ud uden under var ved vi vil ville vores være
        været""",
    "no": """alle alt andre at av bare ble bli blir blitt da de deg dem den denne der deres derfor det dette din
        disse du eller en enn er et etter for fordi fra få får før ha hadde ham han hans har henne hennes her hos
        hun hva hvem hvilke hvis hvor hvordan hvorfor i ifølge ikke ikkje ingen inn jeg jo kan kunne man mange med
        meg mellom men mer min mot mye må ned noe noen nå når og også om opp oss over på seg selv siden sin sine
        sitt skal skulle slik som så til to under ut uten var ved vi vil ville vår våre være vært å""",
    "fi": """aina ei eikä eivät emme en ennen että he heidän hyvin hän hänen ilman itse ja jo joiden joka jonka jopa
        jos jossa jotka jälkeen kaikki kanssa koska kuin kuitenkin kuka kun me meidän mikä miksi minun minä missä
        miten mitä mukaan mutta muut myös ne niiden niin niitä noin nyt nämä ole olen olisi oli olivat olla olleet
        ollut on ovat se sekä sen siihen siinä siitä sillä sinun sinä sitten sitä tai te tämä tämän tässä tätä vaan
        vai vaikka vain vielä voi voidaan yli""",
    "pl": """a aby albo ale ani aż bardzo bez bo by być był była było były byli będzie będą ci co czy dla dlatego do
        gdy gdzie go i ich im ja jak jako je jednak jego jej jest jestem jeszcze jeśli jeżeli już każdy kiedy kto
        która które którego której który których którym którzy lub ma mają mi mnie mnie może można mu my na nad nam
        nas nawet nic nich nie niej nim niż o od on ona one oni oraz po pod ponad przed przez przy również się sobie
        swoje są ta tak także tam te tego tej ten też to tu tych tylko tym u w we według wiele więc wszystko z za ze
        został została że żeby""",
    "cs": """a aby ale ani ano asi až bez bude budou by byl byla byli bylo byly být co což či další do ho i jak jako
        je jeho jej její jejich jen ještě ji již jsem jsme jsou jste já k kde kdo když ke která které kterou který
        kteří mezi mi má mají mít mu musí může my na nad nám nás ne nebo nejsou není než nic o od on ona oni pak po
        pod podle pokud pouze pro proti proto protože před přes při s se si své svou ta tak také takže tam tato tedy
        ten tento této tím to toho tom tomu tu ty u už v ve však všechny vy z za ze že""",
    "ro": """a acea această aceasta aceste acest acesta acum ai al ale alte am ar are asta asupra atunci au avea
        avut ca că când care către ce cea cei cel cele chiar cine cu cum da dacă dar de decât deja despre din dintre
        doar după e ea ei el ele era este eu fără fi fie fiind foarte fost iar îi îl în încă însă într între își la
        le lor lui mai mult multe ne nici noi nu o ori până pe pentru peste poate prin sa să sale sau său se și spre
        sub sunt te toate tot toți trebuie tu un unde unei unui unor va voi vor""",
    "hu": """a abban ahogy ahol aki akik akkor alatt által amely amelyek amikor ami amit annak arra át az azért
        azonban azt be csak de e ebben egy egyik el ellen én ennek és ez ezek ezért ezt fel ha hanem hiszen hogy
        igen így illetve is itt kell ki között le legyen lehet lesz lett majd már más meg még mellett mert mi miatt
        mint minden mivel most nagyon nem nincs ő ők olyan ott pedig sem sok szerint te több úgy után vagy vagyok
        valamint való van vannak volna volt voltak""",
    "tr": """acaba ama ancak arasında artık aslında az bana bazı belki ben beni benim beri bile bir biri birçok biz
        bizim böyle bu buna bunu bunun bunlar burada bütün çok çünkü da daha de değil diğer diye dolayı eden eğer en
        etti fakat gibi göre hem hep her hiç için iki ile ilgili ise kadar karşı kendi ki kim mı mi mu mü nasıl ne
        neden o olan olarak oldu olduğu olduğunu olmak olması olup olur on ona onlar onu onun önce öyle sadece sen
        siz sonra şey şu tarafından tüm üzere üzerine var ve veya ya yani yine yok""",
    "id": """ada adalah agar akan aku anda antara apa apakah atas atau bagaimana bagi bahkan bahwa banyak beberapa
        belum bisa bukan dalam dan dapat dari dengan di dia dua hal hanya harus hingga ia ini itu jadi jika juga
        kalau kami kamu karena ke kemudian kepada ketika kita lagi lain lalu lebih maka masih melalui menjadi
        menurut mereka merupakan namun oleh pada para pun saat saja sangat satu saya sebagai sebelum sebuah secara
        sedang sehingga sejak selama semua seperti serta setelah setiap sudah tak tanpa tapi telah tentang terhadap
        tersebut tetapi tidak untuk yaitu yang""",
    "vi": """à ấy bị bởi các cái cho chỉ chúng chưa có của cùng cũng đã đang đây để đến đều đó được gì hay hoặc họ
        hơn khi không là lại lên mà mình mọi một mỗi nào này nên nếu nhiều như nhưng những nó nữa ở phải qua ra rằng
        rất rồi sau sẽ sự ta tại theo thì tôi trên trong trước từ và vào vẫn về vì với vừa""",
    "ca": """a abans això així al als altra altre altres amb aquell aquella aquest aquesta aquestes aquests ara cada cal
        cap com contra de del dels des després dins dos el ell ella ells els en encara entre era es és està estan et
        fa fer fins ha han havia hem hi ho i ja jo la les li més molt molts ni no només nosaltres o on pel pels per
        però perquè poden pot qual quan que què qui se segons sempre sense ser serà seu seus seva seves si sigui
        sobre són també tant té tenen tot tota totes tots un una uns va van""",
    "hr": """a ako ali bez bi bila bili bilo bio biti će ćemo da do dok ga gdje i ih ili im ima između iz ja je jer još
        joj kad kada kako kao kod koja koje koji kojima koju li me mi može mu na nad nakon nam nas ne nego neki
        nešto ni nije nisu njegov njih o od oko on ona oni ono ova ovaj ove ovo pa po pod prema prije protiv s sa sam
        samo se smo su sve svi svoje što ta taj tako također te ti to tome treba u uz već vi više za zbog""",
    "sk": """a aby aj ak ako ale alebo ani až bez bol bola boli bolo bude budú by byť cez čo do ešte ho i iba ich im ja
        je jeho jej ju k kde keď kto ktorá ktoré ktorí ktorú ktorý ktorých len ma má majú medzi mi môže mu my na nad
        nám nás než nie nič o od on ona oni po pod podľa pre pred preto pretože pri proti s sa si sme so som ste sú
        svoje tak takže tam táto teda ten tento tiež to toho tom tu ty už v viac vo však všetky vy z za zo že""",
    "bg": """а аз ако без беше би бил била били бъде в вече ви вие все всеки всички във го да дали до докато е един една
        едно за защо защото и из или им има как какво както като когато което които който която към ли ме между ми
        много може му на над най не него нещо ни ние но няма обаче около от още по под преди през при с са само се си
        след сме според сред със съм също тази така там те тези ти то това този той трябва тук тя тях че чрез ще я""",
    "ru": """а без более будет будто будут бы был была были было быть в вам вас ваш ведь весь во вот все всё всегда
        всего всех вы где да даже для до должен другие другой его ее её ей ему если есть еще ещё же за здесь и из
        или им именно их к как какие какой ко когда которая которого которое которой котором которые который которых
        кто куда ли либо лишь между меня мне много может можно мой моя мы на над надо нам нас наш наши не него нее
        неё ней нет ни нибудь ним них ничего но ну о об один однако около он она они оно от очень перед по под пока
        после потом потому почему поэтому при про с сам свое своей свои своих свой свою себе себя сейчас со среди
        так также такие такой там те тебя тем теперь то тогда того тоже только том тот тут ты у уже хотя чего чем
        через что чтобы эта эти этим этих это этого этой этом этот эту я""",
    "uk": """а аби або адже але без би більш бо буде будуть був була були було бути в вам вас вже ви від вона вони
        воно він все всі де для до дуже є ж же з за зі і із її їй їм їх й його йому коли крім лише має мене мені ми
        між може можна на навіть над нам нас не неї немає них ні ніж нього однак перед по при про проте під після
        свого своє свої свою себе серед та так також там те тих ти то того тоді тому тут тільки у усі хоча хто це
        цей ці цих цього цієї цьому ця через чи чому ще що щоб щодо я як яка яке який яких які якого якщо""",
    "el": """αλλά αν από αυτά αυτές αυτή αυτό αυτοί αυτός αυτού για γιατί δε δεν εγώ εδώ είναι είχε εκεί εμείς ένα
        ένας ενός ενώ επί επίσης έχει έχουν έως η ή ήταν θα και κάθε κατά κι μας με μέσα μετά μεταξύ μη μην μια μία
        μόνο μου μπορεί να ο οι όλα όλοι όμως οποία οποίο οποίος όπου όπως όταν ότι ούτε όχι πιο πολύ που πρέπει
        πριν προς πως σας σε σου στα στη στην στις στο στον στους τα τη την της τι τις το τον του τους των χωρίς ως""",
    "ar": """أحد إذ إذا أكثر ألا إلا التي الذي الذين إلى الى أم أما أن إن ان أنا أنت أنه إنه أنها أو او أي أيضا بأن
        بعد بعض بل بما به بها بين تلك تم ثم حتى حول حيث حين خلال دون ذلك سوف ضد على عليه عليها عن عند عندما غير فإن
        فقد فقط في فيما فيه فيها قبل قد كان كانت كل كما كيف لا لأن لدى لقد لكن لم لما لن له لها لهم لو ليس ما ماذا
        مثل مع مما من منذ منه منها نحن نحو هذا هذه هل هم هنا هناك هو هي و وأن والتي وفي وقد وكان ولا ولكن ولم وما
        ومن وهو وهي يا يكون يمكن""",
    "fa": """آن آنها آیا از است اگر اما او ای این اینکه با باشد باید بر برای بسیار بعد به بود بودند بی بین پس پیش تا
        تو چرا چند چه چون خواهد خود دارد دارند داشت در دیگر را روی شد شدن شده شما شود کرد کردن کرده کند کنند که ما
        من می می‌شود می‌کند نه نیز نیست و ولی وی ها های هر هستند هم همچنین همه هیچ یا یک""",
    "he": """אבל או אולי אותה אותו אותם אז אחד אחר אחרי אחת איך אין אך אל אלא אלה אלו אם אנחנו אני אף אשר את אתה בו
        בה בין בלי גם הוא היא היה היו הייתה הם הן הזה זאת זה זו יותר יש כאשר כדי כי כך כל כמו כן לא לאחר לה להם
        להיות לו לי לפני מאוד מה מי מן עד עוד על עם רק של שלא שלה שלו שלי שם""",
    "hi": """अगर अपना अपनी अपने अब अभी आप इन इस इसका इसकी इसके इसमें इसी इसे उन उनका उनकी उनके उन्हें उन्होंने उस उसका उसकी उसके
        उसे एक एवं ऐसे और कई कर करता करते करना करने का कि किया किए किसी की कुछ के को कोई क्या क्यों गई गए गया जब जा जाता जाती
        जाने जिस जैसे जो तक तथा तब तो था थी थे दिया दो द्वारा न नहीं ने पर फिर बहुत बाद भी मुझे में मेरा मैं यदि यह यहां या ये रहा
        रही रहे लिए लिया लेकिन व वह वाले वे सकता सकते सब सबसे सभी साथ से हम ही हुआ हुई हुए हूं है हैं हो होगा होता होती होने""",
    "zh": """的 了 是 在 和 与 與 及 或 也 都 就 而 被 把 将 將 于 於 之 其 这 這 那 我 你 您 他 她 它 们 們 吗 嗎
        呢 吧 啊 很 又 个 個 为 為 对 對 从 從 有 不 我们 我們 你们 他们 他們 她们 它们 自己 这个 這個 那个 这些
        這些 那些 这样 這樣 这种 什么 什麼 怎么 如何 为何 为什么 因为 因為 所以 但是 可是 然而 如果 虽然 而且 并且
        以及 或者 还是 就是 不是 也是 都是 没有 沒有 可以 可能 已经 已經 正在 一个 一個 一些 其中 其他 对于 關於
        关于 由于 通过 为了 之后 之前 以后 以上 不过 非常 是否 应该 不会 不能""",
    "ja": """私 僕 俺 彼 彼女 自分 何 事 物 時 方 為 等 的 中 今 一 御 様 達""",
    "ko": """가장 같은 것 것은 것을 것이 것이다 것으로 그 그것 그녀 그는 그러나 그런 그런데 그리고 그래서 나는 내가
        너무 대한 대해 더 등 때 때문에 또 또는 또한 많은 매우 모든 및 수 아니라 않는 않은 어떤 없는 없다 우리 위한
        위해 이 이것 이런 이번 있는 있다 있습니다 있어 있었다 저는 통해 하는 하고 하지만 한 한다 할 함께 합니다 했다""",
    "th": """กว่า กับ กัน การ ก็ ของ ครับ ความ คือ ค่ะ จะ จาก จึง ฉัน ซึ่ง ด้วย ได้ ตาม ต้อง ถึง ถ้า ทั้ง ที่ นั้น นี้ ผม มา มาก มี ยัง ว่า หรือ
        อยู่ อย่าง อีก เขา เป็น เพราะ เพื่อ เมื่อ เรา แต่ และ แล้ว โดย ใน ให้ ไป ไม่""",
}

# Light verbs and generic words, such as "say", "make", "thing" and "three", which would rank high in many topics.
# `tokenize` removes them with the function words. Search keeps them, and language detection ignores them.
LIGHT_WORDS = {
    "en": """back came come comes coming eight first five four gave give gives giving go goes going gone knew know knows
        last lot lots made make makes making next nine put puts putting said say saying says see seem seemed seems
        sees seven six take taken takes taking tell tells ten thing things think thinks three told took use used uses
        using want wanted wants way went de please von""",
    "de": """acht erste ersten fünf gab geben geht gehen gemacht gesagt ging heißt hieß kam kommen kommt letzten machen
        machte nächsten neun sagen sagt sagte sagten sechs sehen sieben sieht stehen steht vier zehn zufolge zunächst
        zurück jährige jährigen jähriger jähriges natürlich tun überhaupt""",
    "fr": "aller chose choses déclaré dire disent dit mettre mis prendre pris sait vais veut vient voir voit vont vu",
    "es": "cosa cosas da dado dar decir dice dicen dicho dijo hacen hacer hecho hizo ir quiere va vamos van ver",
    "it": "andare cose dare detto dice dire disse fanno fatto va vedere vuole",
    "pt": "coisa coisas dá dar disse diz dizer faz fazem fazer feito fez ir quer ver vão",
    "nl": "ding dingen doet gaan gaat gedaan gemaakt ging komen komt kwam maakt maken zegt zeggen zei zien",
    "ru": "говорил говорит делать заявил знаю могут сделать сказал сказала сказать стал стало является являются",
}
