"""Documents to counts to a derived estimator to predictions. The documents are made up."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import derive

DOCUMENTS = {
    "the striker scored a late goal to win the match": "sport",
    "the team lost the final after extra time": "sport",
    "the coach praised the keeper and the whole team": "sport",
    "a record crowd watched the match": "sport",
    "simmer the sauce and add salt and pepper": "cooking",
    "bake the bread in a hot oven": "cooking",
    "chop the onion and fry it in butter": "cooking",
}
NEW = ["the keeper saved a late goal", "add butter and salt to the bread"]

d = derive.map("""
    c[i] ~ Categorical(pi)
    w[i] ~ Multinomial(p=theta[c[i]])
    theta[k] ~ Dirichlet(2)
""")
print(d)

words, topics = CountVectorizer(), list(DOCUMENTS.values())
counts, new_counts = words.fit_transform(list(DOCUMENTS)), words.transform(NEW)  # sparse matrices
fit = d.fit(w=counts, c=topics)
chances = fit.predict_proba(w=new_counts)
for document, topic, row in zip(NEW, fit.predict(w=new_counts), chances, strict=True):
    print(f"{document!r}: {topic}, with probability {row.max():.3f}")

assert np.allclose(chances, MultinomialNB(alpha=1).fit(counts, topics).predict_proba(new_counts))
